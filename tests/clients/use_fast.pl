# Uses Perl's Cache::Memcached::Fast, and prints each result.
use strict;
use warnings;
use Cache::Memcached::Fast;
use JSON::PP;

sub show {
    my ($label, @results) = @_;
    print "$label ", JSON::PP->new->canonical->encode(\@results), "\n";
}

# With nowait, a call whose result is not used is sent without waiting, and its reply is skipped later.
my $client = Cache::Memcached::Fast->new({
    servers => ["$ARGV[0]:$ARGV[1]"], namespace => 'shop:', nowait => 1, connect_timeout => 20, io_timeout => 20,
});

show 'set', $client->set('hash', {a => [1, 2.5, undef]}), $client->get('hash');
show 'add', $client->add('word', 'b'), $client->add('word', 'x'), $client->replace('nothing', 'x');
show 'append', $client->append('word', 'c'), $client->prepend('word', 'a'), $client->get('word');
my ($token) = @{$client->gets('word')};
show 'cas', $client->cas('word', $token, 'new'), $client->cas('word', $token, 'late');
show 'touch', $client->touch('word', 1000), $client->touch('nothing', 1000), $client->gat(1000, 'word');
show 'count', $client->set('count', 1), $client->incr('count', 3), $client->decr('count', 9), $client->incr('nothing');
show 'delete', $client->delete('word'), $client->delete('word');

$client->set_multi(['alice', 'hers'], ['bob', 'his']);
for my $expiry (-1, 1000, 2_000_000_000, 2_500_000_000, 4_294_967_295) {
    $client->set("until$expiry", 'flush_all', $expiry);
    show "expiry $expiry", $client->get('alice'), $client->get('bob'), $client->get("until$expiry");
}

my @keys = map { "$_-key" } 1 .. 2000;
show 'set_multi', scalar grep { $_ } $client->set_multi(map { [$_, "of $_"] } @keys);
my $found = $client->get_multi(@keys, 'nothing');
show 'get_multi', scalar grep { $found->{$_} eq "of $_" } keys %$found;
show 'delete_multi', scalar grep { $_ } $client->delete_multi(@keys);
show 'version', map { /^1\.\d+\.\d+$/ ? 'plain' : $_ } values %{$client->server_versions};
show 'flush_all', values %{$client->flush_all}, $client->get('alice');
print "done\n";
