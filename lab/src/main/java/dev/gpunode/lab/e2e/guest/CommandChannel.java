package dev.gpunode.lab.e2e.guest;

import dev.gpunode.lab.process.Child;
import java.io.DataInputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The other end of {@code lab/kernel/programs/command-server.c}, which describes the frames. */
final class CommandChannel {
    private static final int READY = 0;
    private static final int RUN = 1;
    private static final int STARTED = 2;
    private static final int OUTPUT = 3;
    private static final int EXITED = 4;

    private final QemuSocket socket;
    private final Child qemu;
    private final List<GuestProcess> processes = new ArrayList<>();
    private volatile boolean ready;
    private @Nullable RuntimeException stopped;

    CommandChannel(QemuSocket socket, Child qemu) {
        this.socket = socket;
        this.qemu = qemu;
        var reader = new Thread(this::receive, "guest-commands");
        reader.setDaemon(true);
        reader.start();
    }

    boolean isReady() {
        return ready;
    }

    GuestProcess start(String script) {
        var process = new GuestProcess(this, script);
        var text = script.getBytes(StandardCharsets.UTF_8);
        var frame = ByteBuffer.allocate(3 * Integer.BYTES + text.length);
        frame.putInt(RUN).putInt(register(process)).putInt(text.length).put(text);
        try {
            socket.send(frame.flip());
        } catch (IOException e) {
            stop(e);
        }
        return process;
    }

    private synchronized int register(GuestProcess process) {
        if (stopped != null) {
            throw new IllegalStateException("The guest has stopped", stopped);
        }
        processes.add(process);
        return processes.size() - 1;
    }

    private synchronized GuestProcess process(int number) {
        return processes.get(number);
    }

    private void receive() {
        try {
            var frames = new DataInputStream(socket.input());
            while (true) {
                int kind = frames.readInt();
                int number = frames.readInt();
                int value = frames.readInt();
                switch (kind) {
                    case READY -> ready = true;
                    case STARTED -> process(number).started.complete(value);
                    case OUTPUT -> process(number).receive(frames.readNBytes(value));
                    case EXITED -> process(number).exited.complete(value);
                    default -> throw new IOException("unknown frame " + kind);
                }
            }
        } catch (IOException e) {
            stop(e);
        }
    }

    private synchronized void stop(IOException cause) {
        var failure = qemu.failure("closed the guest's command channel (" + cause + ")");
        stopped = failure;
        for (var process : processes) {
            process.started.completeExceptionally(failure);
            process.exited.completeExceptionally(failure);
        }
    }
}
