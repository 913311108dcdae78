package dev.gpunode.lab.e2e.guest;

import dev.gpunode.lab.process.Child;
import dev.gpunode.lab.process.Wait;
import java.io.BufferedInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.net.UnixDomainSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.nio.channels.SocketChannel;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

/** A connection to one of QEMU's Unix sockets. One thread may read while others send. */
final class QemuSocket implements AutoCloseable {
    private static final Duration LIMIT = Duration.ofSeconds(60);

    private final SocketChannel channel;

    private QemuSocket(SocketChannel channel) {
        this.channel = channel;
    }

    static QemuSocket connect(Path path, Child qemu) {
        var connected = new ArrayList<SocketChannel>();
        Wait.until(
                () -> {
                    qemu.requireAlive();
                    return connected.addAll(attempt(path));
                },
                LIMIT,
                () -> qemu.notReadyAfter(LIMIT));
        return new QemuSocket(connected.get(0));
    }

    InputStream input() {
        return new BufferedInputStream(Channels.newInputStream(channel));
    }

    /** Uses no stream, because the JDK's streams on one channel share a lock, which a blocked reader holds. */
    synchronized void send(ByteBuffer bytes) throws IOException {
        while (bytes.hasRemaining()) {
            channel.write(bytes);
        }
    }

    @Override
    public void close() throws IOException {
        channel.close();
    }

    private static List<SocketChannel> attempt(Path path) {
        try {
            return List.of(SocketChannel.open(UnixDomainSocketAddress.of(path)));
        } catch (IOException notListeningYet) {
            return List.of();
        }
    }
}
