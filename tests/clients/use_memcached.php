<?php
// Uses PHP's memcached extension as an application would, in text mode unless BINARY is set.

function expect($actual, $expected)
{
    if ($actual !== $expected) {
        $line = debug_backtrace()[0]['line'];
        echo "line $line: got ", var_export($actual, true), "\n";
        exit(1);
    }
}

$client = new Memcached();
$client->setOption(Memcached::OPT_BINARY_PROTOCOL, (bool)getenv('BINARY'));
$client->addServer($argv[1], (int)$argv[2]);

expect($client->set('array', ['a' => 1, 'b' => [2.5, null]]), true);
expect($client->get('array'), ['a' => 1, 'b' => [2.5, null]]);
expect($client->set('compressed', str_repeat('text ', 100000)), true);
expect($client->get('compressed') === str_repeat('text ', 100000), true);

$client->setOption(Memcached::OPT_COMPRESSION, false);
expect($client->add('word', 'b'), true);
expect($client->add('word', 'x'), false);
expect($client->append('word', 'c'), true);
expect($client->prepend('word', 'a'), true);
$item = $client->get('word', null, Memcached::GET_EXTENDED);
expect($item['value'], 'abc');
expect($client->cas($item['cas'], 'word', 'new'), true);
expect($client->cas($item['cas'], 'word', 'late'), false);
expect($client->getResultCode(), Memcached::RES_DATA_EXISTS);

expect($client->set('count', 40), true);
expect($client->increment('count', 3), 43);
expect($client->decrement('count'), 42);
expect($client->touch('count', 1000), true);
expect($client->delete('word'), true);
expect($client->get('word'), false);
expect($client->getResultCode(), Memcached::RES_NOTFOUND);

$many = [];
for ($i = 0; $i < 10000; $i++) {
    $many["$i-key"] = $i;
}
expect($client->setMulti($many), true);
expect($client->getMulti(array_keys($many)) === $many, true);

expect(current($client->getStats())['curr_items'] >= count($many) + 3, true);
expect(preg_match('/^[1-9]\d*\.\d+\.\d+$/', current($client->getVersion())), 1);
expect($client->flush(), true);
expect($client->get('count'), false);
$client->quit();
echo "done\n";
