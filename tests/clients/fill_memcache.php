<?php
// Fills a fleet through the Memcache extension. The arguments are a count of keys, and then a host, a port
// and a weight for each server.

$client = new Memcache();
foreach (array_chunk(array_slice($argv, 2), 3) as [$host, $port, $weight]) {
    $client->addServer($host, (int)$port, false, (int)$weight, 20);
}
for ($i = 0; $i < $argv[1]; $i++) {
    $client->set("wp_:posts:caf\u{e9}:$i", 'x') or exit(1);
}
