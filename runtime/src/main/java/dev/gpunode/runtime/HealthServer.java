package dev.gpunode.runtime;

import com.sun.net.httpserver.HttpServer;
import java.util.function.BooleanSupplier;

/** Serves {@code /healthz} and {@code /readyz}. */
public record HealthServer(HttpServer server) implements AutoCloseable {

    /** The address is HOST:PORT, or :PORT for every interface. */
    public static HealthServer start(String address, BooleanSupplier alive, BooleanSupplier ready) {
        var server = HttpListeners.on("--health-address", address);
        answer(server, "/healthz", alive);
        answer(server, "/readyz", ready);
        server.start();
        return new HealthServer(server);
    }

    private static void answer(HttpServer server, String path, BooleanSupplier fine) {
        server.createContext(path, exchange -> {
            try (exchange) {
                exchange.sendResponseHeaders(fine.getAsBoolean() ? 200 : 503, -1);
            }
        });
    }

    public int port() {
        return server.getAddress().getPort();
    }

    @Override
    public void close() {
        server.stop(0);
    }
}
