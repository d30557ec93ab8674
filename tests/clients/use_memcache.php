<?php
// Uses PHP's other extension, Memcache, and its session handler, and prints each result.

function show($label, ...$results)
{
    echo $label, ' ', json_encode($results), "\n";
}

ob_start(); // a session cannot start once there has been output
ini_set('memcache.protocol', 'ascii');
$client = new Memcache();
$client->addServer($argv[1], (int)$argv[2], false, 1, 20);

show('set', $client->set('array', ['a' => 1, 'b' => [2.5, null]]), $client->get('array'));
show('compressed', $client->set('text', str_repeat('text ', 100000), MEMCACHE_COMPRESSED), strlen($client->get('text')));
show('add', $client->add('word', 'b'), $client->add('word', 'x'));
show('replace', $client->replace('word', 'c'), $client->replace('nothing', 'x'), $client->get('word'));
$flags = $token = 0;
$client->get('word', $flags, $token);
show('cas', $client->cas('word', 'new', 0, 0, $token), $client->cas('word', 'late', 0, 0, $token), $client->get('word'));
show('count', $client->set('count', 40), $client->increment('count', 3), $client->decrement('count'));
show('increment of nothing', $client->increment('nothing'));
show('delete', $client->delete('word'), $client->delete('word'), $client->delete('count', 0));

$client->set('alice', 'hers');
$client->set('bob', 'his');
foreach ([-1, 1000, 2000000000, 2500000000, 4294967295] as $expiry) {
    $stored = $client->set("until$expiry", 'flush_all', 0, $expiry);
    show("expiry $expiry", $stored, $client->get('alice'), $client->get('bob'), $client->get("until$expiry"));
}

$many = [];
for ($i = 0; $i < 2000; $i++) {
    $client->set("$i-key", $many["$i-key"] = $i);
}
show('multiget', $client->get([...array_keys($many), 'nothing']) == $many);
show('version', preg_match('/^1\.\d+\.\d+$/', $client->getVersion()));
show('stats', $client->getStats()['curr_items'] >= count($many));

ini_set('session.save_handler', 'memcache');
ini_set('session.save_path', "tcp://$argv[1]:$argv[2]?timeout=20");
ini_set('session.use_cookies', '0');
foreach ([1, 2, 3] as $visit) {
    session_id('visitor');
    show('session', session_start(), $_SESSION);
    $_SESSION['visits'] = $visit;
    show('closed', $visit == 2 ? session_destroy() : session_write_close());
}

show('flush', $client->flush(), $client->get('alice'));
echo "done\n";
