package dev.gpunode.lab.e2e.realcluster;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.gpunode.lab.simulator.host.Errno;
import dev.gpunode.lab.simulator.host.SimulatedHost;
import java.io.IOException;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.file.Path;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Hands the writes that {@code lab/cluster/hostfs.c} receives to a simulated host. Each has a thread, and may block. */
final class WriteServer implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(WriteServer.class);

    /** Takes the version of NVIDIA's modules to insert, or "none" to remove them. */
    private static final String STAND_IN_DRIVER = "/sys/stand-in-driver";

    private final SimulatedHost host;
    private final ServerSocketChannel socket;

    WriteServer(SimulatedHost host, Path address) throws IOException {
        this.host = host;
        socket = ServerSocketChannel.open(StandardProtocolFamily.UNIX).bind(UnixDomainSocketAddress.of(address));
        inBackground(this::listen);
    }

    @Override
    public void close() throws IOException {
        socket.close();
    }

    private void listen() {
        try {
            while (true) {
                var peer = socket.accept();
                inBackground(() -> serve(peer));
            }
        } catch (IOException e) {
            if (socket.isOpen()) {
                LOG.error("Writes to {} get no more answers", host.root(), e);
            }
        }
    }

    private void serve(SocketChannel peer) {
        try (peer) {
            var request = new String(Channels.newInputStream(peer).readAllBytes(), ISO_8859_1).split("\0", 2);
            var errno = request[0].equals(STAND_IN_DRIVER)
                    ? changeDriver(request[1].strip())
                    : host.write(request[0], request[1].getBytes(ISO_8859_1));
            peer.write(ByteBuffer.wrap(new byte[] {(byte) errno.number()}));
        } catch (IOException e) {
            LOG.debug("The node went away under a write", e);
        }
    }

    private Errno changeDriver(String version) {
        if (version.equals("none")) {
            return host.privileged().removeDriver() ? Errno.OK : Errno.EBUSY;
        }
        return host.privileged().insertDriver(version);
    }

    private static void inBackground(Runnable task) {
        var thread = new Thread(task, "host-writes");
        thread.setDaemon(true);
        thread.start();
    }
}
