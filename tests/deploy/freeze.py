#!/usr/bin/python3
"""Holds one thread still, as a signal cannot, until its process dies. Usage: freeze.py THREAD_ID"""
import ctypes
import os
import signal
import sys

PTRACE_SEIZE = 0x4206
PTRACE_INTERRUPT = 0x4207
WAIT_FOR_THREADS = 0x40000000
PATIENCE = 60

thread = int(sys.argv[1])
libc = ctypes.CDLL(None, use_errno=True)
for request in (PTRACE_SEIZE, PTRACE_INTERRUPT):
    if libc.ptrace(request, thread, None, None) != 0:
        raise OSError(ctypes.get_errno(), "cannot stop the thread")
signal.alarm(PATIENCE)
while os.WIFSTOPPED(os.waitpid(thread, WAIT_FOR_THREADS)[1]):
    pass
