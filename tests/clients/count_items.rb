# Adds up `stats items` and `stats slabs`, as dalli reads them.
require 'dalli'

client = Dalli::Client.new("#{ARGV[0]}:#{ARGV[1]}", socket_timeout: 20)
total = ->(section, suffix) { client.stats(section).values.first.sum { |name, n| name.end_with?(suffix) ? n.to_i : 0 } }
puts "#{total.call(:items, ':number')} items in #{total.call(:slabs, ':used_chunks')} chunks"
puts 'done'
