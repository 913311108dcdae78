package dev.gpunode.lab.e2e.kubelet;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import dev.gpunode.lab.process.Loopback;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.HttpURLConnection;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** The port of a node's metrics exporter, on loopback. It opens for the node's first exporter, and stays open for later ones. */
final class MetricsPort implements AutoCloseable {
    private static final AtomicInteger PORTS = new AtomicInteger();
    private static final int HOSTS_IN_SUBNET = 254;

    private volatile @Nullable Supplier<String> metrics;
    private @Nullable HttpServer server;
    private String podIp = "";

    /** Endpoints may not be on loopback, so the pod's IP is from the range for documentation. Nothing listens there. */
    Container.Address address() {
        if (server == null) {
            try {
                server = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
            } catch (IOException e) {
                throw new UncheckedIOException("Cannot listen on " + Loopback.ADDRESS, e);
            }
            server.createContext("/metrics", this::answer);
            server.start();
            podIp = "192.0.2." + (1 + PORTS.getAndIncrement() % HOSTS_IN_SUBNET);
        }
        return new Container.Address(
                podIp, Loopback.ADDRESS + ":" + server.getAddress().getPort());
    }

    /** Null while no exporter runs. */
    void serve(@Nullable Supplier<String> source) {
        metrics = source;
    }

    @Override
    public void close() {
        if (server != null) {
            server.stop(0);
        }
    }

    private void answer(HttpExchange exchange) throws IOException {
        try (exchange) {
            var source = metrics;
            if (source == null) {
                exchange.sendResponseHeaders(HttpURLConnection.HTTP_UNAVAILABLE, -1);
                return;
            }
            exchange.getResponseHeaders().set("Content-Type", "text/plain; version=0.0.4; charset=utf-8");
            exchange.sendResponseHeaders(HttpURLConnection.HTTP_OK, 0);
            exchange.getResponseBody().write(source.get().getBytes(StandardCharsets.UTF_8));
        }
    }
}
