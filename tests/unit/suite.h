/* Each *_test.c is a program of its own: it defines this function, and main.c runs it. */
#pragma once

#include <check.h>

Suite *test_suite(void);
