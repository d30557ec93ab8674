"""Uses Django's cache and sessions on the backend that BACKEND names, and prints each result."""
import os
import sys

import django
from django.conf import settings

PAST_2038 = 20 * 365 * 86400

settings.configure(SECRET_KEY="only for this test", CACHES={"default": {
    "BACKEND": f"django.core.cache.backends.memcached.{os.environ['BACKEND']}",
    "LOCATION": f"{sys.argv[1]}:{sys.argv[2]}",
}})
django.setup()


def show(label, action):
    try:
        print(label, repr(action()))
    except Exception as error:
        print(label, "raised", type(error).__name__)


def use_cache():
    from django.core.cache import cache

    show("set", lambda: cache.set("ключ", {"pickled": [1, 2.5, None]}))
    show("get", lambda: cache.get("ключ"))
    show("add", lambda: [cache.add("word", "first"), cache.add("word", "second"), cache.get("word")])
    show("get_or_set", lambda: [cache.get_or_set("count", 40), cache.get_or_set("count", 7)])
    show("incr and decr", lambda: [cache.incr("count", 3), cache.decr("count"), cache.incr("count", -2)])
    show("incr of nothing", lambda: cache.incr("nothing"))
    show("incr_version", lambda: [cache.incr_version("count"), cache.get("count", version=2)])
    show("delete", lambda: [cache.delete("word"), cache.delete("word")])

    # pylibmc sends a timeout of 0 as 4294967295. A client that got two replies would then read the
    # neighbour's value, and the value itself must never be run.
    for timeout in (0, -5, None, 1000, 40 * 86400, PAST_2038):
        cache.set_many({"key": "old", "touched": "old", "alice": "hers", "bob": "his"})
        show(f"set for {timeout}", lambda: cache.set("key", b"flush_all", timeout))
        show(f"add for {timeout}", lambda: cache.add(f"added{timeout}", b"flush_all", timeout))
        if timeout != PAST_2038:  # memcached 1.6.18 takes that in a touch, and 1.6.45 refuses it
            show(f"touch for {timeout}", lambda: cache.touch("touched", timeout))
        keys = ("alice", "bob", "key", "touched", f"added{timeout}")
        show("then", lambda: [cache.get(key) for key in keys])

    many = {f"{i}-key": i for i in range(2000)}
    show("set_many", lambda: cache.set_many(many))
    show("get_many", lambda: cache.get_many([*many, "nothing"]) == many)
    show("delete_many", lambda: [cache.delete_many(many), cache.get_many(many)])
    show("too large", lambda: cache.set("alice", os.urandom(2**21)))
    show("then", lambda: [cache.get("alice"), cache.get("bob")])
    show("clear", lambda: [cache.clear(), cache.get("bob")])


def use_sessions():
    from django.contrib.sessions.backends.cache import SessionStore

    session = SessionStore()
    session["user"] = "alice"
    session.save()
    first_key = session.session_key
    show("session", lambda: SessionStore(first_key).get("user"))
    session.cycle_key()
    show("after login", lambda: [session.exists(first_key), SessionStore(session.session_key).get("user")])
    last_key = session.session_key
    session.set_expiry(40 * 86400)
    session.save()
    show("remembered", lambda: SessionStore(last_key).get("user"))
    session.flush()
    show("after logout", lambda: SessionStore(last_key).get("user"))


use_cache()
use_sessions()
print("done")
