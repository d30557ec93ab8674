"""Uses pylibmc as an application would. With the cas behaviour on, every text read is a gets."""
import os
import sys

import pylibmc

client = pylibmc.Client([f"{sys.argv[1]}:{sys.argv[2]}"], binary="BINARY" in os.environ,
                        behaviors={"cas": True})

assert client.set("ключ", {"pickled": [1, 2.5, None]})
assert client.get("ключ") == {"pickled": [1, 2.5, None]}
assert client.add("word", "b")
assert not client.add("word", "x")
assert client.append("word", "c")
assert client.prepend("word", "a")
value, token = client.gets("word")
assert value == "abc"
assert client.cas("word", "new", token)
assert not client.cas("word", "late", token)

assert client.set("count", 40)
assert client.incr("count", 3) == 43
assert client.decr("count") == 42
assert client.touch("count", 1000)
assert client.delete("word")
assert not client.delete("word")

many = {f"{i}-key": i for i in range(10_000)}
assert client.set_multi(many) == []
assert client.get_multi([*many, "nothing"]) == many
[(_, stats)] = client.get_stats()
assert int(stats["curr_items"]) >= len(many) + 2

try:
    client.set("large", b"x" * 2**21)
    sys.exit("a value of 2 MB was stored")
except pylibmc.TooBig:
    pass
assert client.flush_all()
assert client.get("count") is None
client.disconnect_all()
print("done")
