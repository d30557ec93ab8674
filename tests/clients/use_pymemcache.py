"""Uses pymemcache as an application would. Its writes are noreply by default."""
import sys

from pymemcache.client.base import Client
from pymemcache.exceptions import MemcacheClientError, MemcacheServerError


def raises(kind, call):
    try:
        call()
    except kind:
        return True
    return False


client = Client((sys.argv[1], int(sys.argv[2])), allow_unicode_keys=True, timeout=20)

client.set("ключ", b"\0\r\nEND\r\n")
assert client.get("ключ") == b"\0\r\nEND\r\n"
assert client.add("word", "b", noreply=False)
assert not client.add("word", "x", noreply=False)
client.append("word", "c")
client.prepend("word", "a")
value, token = client.gets("word")
assert value == b"abc"
assert client.cas("word", "new", token) is True
assert client.cas("word", "late", token) is False
assert client.cas("nothing", "x", token) is None
assert raises(MemcacheClientError, lambda: client.incr("word", 1))

client.set("count", "40")
assert client.incr("count", 3) == 43
assert client.decr("count", 1) == 42
assert client.touch("count", 1000, noreply=False)
client.set("expired", "x", expire=-1)
assert client.get("expired") is None

many = {f"{i}-key": b"%d" % i for i in range(10_000)}
assert client.set_many(many) == []
assert client.get_many([*many, "nothing"]) == many
assert client.stats()[b"curr_items"] >= len(many)
client.delete_many(list(many))
assert client.get_many(list(many)) == {}

assert raises(MemcacheServerError, lambda: client.set("word", b"x" * 2**21, noreply=False))
assert client.get("word") is None
assert int(client.version().split(b".")[0]) >= 1
client.flush_all()
assert client.get("count") is None
client.quit()
print("done")
