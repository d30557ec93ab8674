<?php
// Lists keys as scripts do that mean to delete some. An empty list would tell them that there are none.

$client = new Memcached();
$client->addServer($argv[1], (int)$argv[2]);
$keys = $client->getAllKeys();
echo $keys === false ? 'refused' : count($keys) . ' keys', "\ndone\n";
