<?php
// Logs in with SASL as user:secret, and first with a wrong password.

function connect($password)
{
    global $argv;
    $client = new Memcached();
    $client->setOption(Memcached::OPT_BINARY_PROTOCOL, true);
    $client->setSaslAuthData('user', $password);
    $client->addServer($argv[1], (int)$argv[2]);
    return $client;
}

$refused = !connect('wrong')->set('key', 'forged');
$client = connect('secret');
echo $refused && $client->add('key', 'value') && $client->get('key') === 'value'
    ? "done\n" : $client->getResultMessage();
