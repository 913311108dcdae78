package dev.gpunode.runtime;

import com.sun.net.httpserver.HttpServer;
import dev.gpunode.core.input.BadInputException;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetSocketAddress;
import java.util.regex.Pattern;

/** Opens the HTTP port that a command-line flag names. */
public final class HttpListeners {
    private static final Pattern ADDRESS = Pattern.compile("(.*):([0-9]{1,5})");

    private HttpListeners() {}

    /** The address is HOST:PORT, or :PORT for every interface. The server is not started. */
    public static HttpServer on(String flag, String address) {
        var parts = ADDRESS.matcher(address);
        if (!parts.matches() || Integer.parseInt(parts.group(2)) > 0xffff) {
            throw new BadInputException(flag + " '" + address + "' must be HOST:PORT, such as 127.0.0.1:8081");
        }
        int port = Integer.parseInt(parts.group(2));
        var host = parts.group(1);
        var socket = host.isEmpty() ? new InetSocketAddress(port) : new InetSocketAddress(host, port);
        try {
            return HttpServer.create(socket, 0);
        } catch (IOException e) {
            throw new UncheckedIOException("cannot listen on " + address + "; choose another " + flag, e);
        }
    }
}
