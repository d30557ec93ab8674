# Uses dalli as an application would. It speaks only the binary protocol.
require 'dalli'

def expect(actual, expected)
  return if actual == expected

  puts "#{caller(1, 1).first}: got #{actual.inspect[0, 200]}"
  exit 1
end

# Its default of half a second is too short for a loaded test machine.
client = Dalli::Client.new("#{ARGV[0]}:#{ARGV[1]}", socket_timeout: 20)

client.set('two words, ключ', { 'a' => [1, 2.5, nil] })
expect client.get('two words, ключ'), { 'a' => [1, 2.5, nil] }
client.replace('word', 'x')
expect client.add('word', 'b', 0, raw: true).positive?, true
expect client.add('word', 'x'), false
client.append('word', 'c')
client.prepend('word', 'a')
expect client.gat('word', 1000), 'abc'
expect client.cas('word') { |old| "#{old}d" }.positive?, true
value, token = client.get_cas('word')
expect value, 'abcd'
expect client.set_cas('word', 'late', token + 1), false
expect client.delete_cas('word', token), true
expect client.get('word'), nil

expect client.incr('count'), nil
expect client.incr('count', 1, 0, 40), 40
expect client.incr('count', 3), 43
expect client.decr('count'), 42
expect client.touch('count', 1000), true

many = (0...10_000).to_h { |i| ["#{i} key", i] }
client.multi { many.each { |key, number| client.set(key, number) } }
expect client.get_multi(*many.keys, 'nothing') == many, true
expect client.stats.values.first['curr_items'].to_i >= many.size + 2, true
expect client.version.values.first.match?(/\A[1-9]\d*\.\d+\.\d+/), true
client.flush
expect client.get('count'), nil
puts 'done'
