# Uses Rails' cache store, which is built on dalli, and prints each result.
require 'active_support'
require 'active_support/cache'
require 'active_support/core_ext/numeric/time'

def show(label, *results)
  puts "#{label} #{results.inspect}"
end

cache = ActiveSupport::Cache.lookup_store(:mem_cache_store, "#{ARGV[0]}:#{ARGV[1]}",
                                          namespace: 'shop', socket_timeout: 20)
# The store hides errors as misses, and only logs them.
ActiveSupport::Cache::Store.logger = Logger.new($stdout, level: :error, formatter: ->(*, text) { "#{text}\n" })

# A write gives the CAS token, which is each server's own.
show 'write', !!cache.write('two words, ключ', { 'a' => [1, 2.5, nil] }), cache.read('two words, ключ')
show 'long key', !!cache.write('k' * 900, 'long'), cache.read('k' * 900)
show 'fetch', cache.fetch('page') { 'made' }, cache.fetch('page') { 'made again' }
show 'unless_exist', !!cache.write('page', 'late', unless_exist: true), cache.read('page')
show 'version', !!cache.write('post', 'text', version: 1), cache.read('post', version: 1), cache.read('post', version: 2)
show 'raw', !!cache.write('count', 40, raw: true), cache.increment('count', 3), cache.decrement('count')
show 'increment of nothing', cache.increment('nothing')
show 'delete', cache.delete('page'), cache.delete('page'), cache.exist?('page')
[1.hour, 40.days, 7300.days].each do |time|
  show "expires_in #{time.to_i}", !!cache.write('timed', time.to_i, expires_in: time), cache.read('timed')
end

many = (0...2000).to_h { |i| ["#{i} key", i] }
cache.write_multi(many)
show 'read_multi', cache.read_multi(*many.keys, 'nothing') == many
show 'fetch_multi', cache.fetch_multi('1 key', 'new') { |key| "made #{key}" }
show 'compressed', !!cache.write('text', 'text ' * 500_000), cache.read('text').size
show 'stats', cache.stats.values.first['version'].match?(/\A1\.\d+\.\d+\z/)
cache.clear
show 'clear', cache.read('1 key')
puts 'done'
