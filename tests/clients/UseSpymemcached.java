// Uses spymemcached as an application would. BINARY in the environment picks that protocol.
import java.net.InetSocketAddress;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import net.spy.memcached.CASResponse;
import net.spy.memcached.CASValue;
import net.spy.memcached.ConnectionFactoryBuilder;
import net.spy.memcached.ConnectionFactoryBuilder.Protocol;
import net.spy.memcached.MemcachedClient;

public class UseSpymemcached {
    static void expect(Object actual, Object expected) {
        if (!Objects.equals(actual, expected)) {
            System.out.println(new Throwable().getStackTrace()[1] + ": got " + actual);
            System.exit(1);
        }
    }

    public static void main(String[] arguments) throws Exception {
        boolean binary = System.getenv("BINARY") != null;
        MemcachedClient client = new MemcachedClient(
            new ConnectionFactoryBuilder().setProtocol(binary ? Protocol.BINARY : Protocol.TEXT)
                .setOpTimeout(20_000).setDaemon(true).build(),
            List.of(new InetSocketAddress(arguments[0], Integer.parseInt(arguments[1]))));

        expect(client.set("list", 0, List.of(1, 2.5)).get(), true);
        expect(client.get("list"), List.of(1, 2.5));
        expect(client.add("word", 0, "b").get(), true);
        expect(client.add("word", 0, "x").get(), false);
        expect(client.append("word", "c").get(), true);
        expect(client.prepend("word", "a").get(), true);
        CASValue<Object> item = binary ? client.getAndTouch("word", 1000) : client.gets("word");
        expect(item.getValue(), "abc");
        expect(client.cas("word", item.getCas(), "new"), CASResponse.OK);
        expect(client.cas("word", item.getCas(), "late"), CASResponse.EXISTS);
        expect(client.delete("word").get(), true);

        expect(client.incr("count", 1), -1L);
        expect(client.incr("count", 1, 40), 40L);
        expect(client.incr("count", 3), 43L);
        expect(client.decr("count", 1), 42L);
        expect(client.touch("count", 1000).get(), true);

        Map<String, Object> many = new HashMap<>();
        for (int i = 0; i < 10_000; i++) {
            many.put(i + "-key", i);
            client.set(i + "-key", 0, i);
        }
        expect(client.getBulk(many.keySet()).equals(many), true);
        expect(Integer.parseInt(client.getStats().values().iterator().next().get("curr_items")) >= 10002, true);
        expect(client.flush().get(), true);
        expect(client.get("count"), null);
        client.shutdown();
        System.out.println("done");
    }
}
