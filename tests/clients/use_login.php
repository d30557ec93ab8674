<?php
// Logs in with SASL as the user and password in the last two arguments, and first with a wrong password.

function connect($password)
{
    global $argv;
    $client = new Memcached();
    $client->setOption(Memcached::OPT_BINARY_PROTOCOL, true);
    $client->setSaslAuthData($argv[3], $password);
    $client->addServer($argv[1], (int)$argv[2]);
    return $client;
}

$refused = !connect('wrong')->set('key', 'forged');
$client = connect($argv[4]);
echo $refused && $client->add('key', 'value') && $client->get('key') === 'value'
    ? "done\n" : $client->getResultMessage();
