<?php
// Keeps PHP sessions in memcached, with the handler's default settings: binary protocol, and locking.

ini_set('session.save_handler', 'memcached');
ini_set('session.save_path', "$argv[1]:$argv[2]");
set_error_handler(function ($level, $message) {
    echo "$message\n";
    exit(1);
});

function visit($id)
{
    session_id($id);
    session_start();
    return $_SESSION['visits'] = ($_SESSION['visits'] ?? 0) + 1;
}

ini_get('memcached.sess_binary_protocol') or trigger_error('the handler is not in binary mode');
for ($user = 0; $user < 30; $user++) {
    for ($visits = 1; $visits <= 3; $visits++) {
        visit("{$user}user") === $visits or trigger_error("user $user lost a visit");
        session_write_close();
    }
    session_start(); // an unchanged session is only touched
    session_write_close();
    session_start();
    session_destroy();
    visit("{$user}user") === 1 or trigger_error("user $user outlived the session");
    session_write_close();
}
echo "done\n";
