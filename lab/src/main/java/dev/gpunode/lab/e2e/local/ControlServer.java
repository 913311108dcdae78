package dev.gpunode.lab.e2e.local;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.gpunode.core.input.BadInputException;
import dev.gpunode.lab.simulator.host.Cure;
import dev.gpunode.runtime.Program;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.util.UUID;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The background process's end of {@link Control}. */
final class ControlServer implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(ControlServer.class);
    private static final int REQUEST_MILLIS = 30_000;

    private final ObjectMapper json = new ObjectMapper();
    private final ExecutorService threads = Executors.newCachedThreadPool();
    private final String token = UUID.randomUUID().toString();
    private final ServerSocket listener;
    private final Lab lab;

    private ControlServer(ServerSocket listener, Lab lab) {
        this.listener = listener;
        this.lab = lab;
    }

    static ControlServer start(LabDirectory directory, Lab lab) {
        try {
            var server = new ControlServer(new ServerSocket(0, 0, InetAddress.getLoopbackAddress()), lab);
            server.threads.execute(server::accept);
            Control.publish(directory, server.listener.getLocalPort(), server.token);
            return server;
        } catch (IOException e) {
            throw new UncheckedIOException("Cannot listen on loopback", e);
        }
    }

    @Override
    public void close() throws IOException {
        listener.close();
        threads.shutdown();
    }

    private void accept() {
        try {
            while (true) {
                var socket = listener.accept();
                threads.execute(() -> answer(socket));
            }
        } catch (IOException e) {
            if (!listener.isClosed()) {
                LOG.error("The lab takes no more commands", e);
            }
        }
    }

    private void answer(Socket socket) {
        try (socket) {
            socket.setSoTimeout(REQUEST_MILLIS);
            var in = new DataInputStream(socket.getInputStream());
            if (!MessageDigest.isEqual(bytes(in.readUTF()), bytes(token))) {
                return;
            }
            var action = in.readUTF();
            var node = in.readUTF();
            var argument = in.readUTF();
            int status = Program.OK;
            String text;
            try {
                text = perform(Control.Action.valueOf(action), node, argument);
            } catch (RuntimeException e) {
                status = e instanceof BadInputException ? Program.BAD_INPUT : Program.FAILED;
                text = Program.describe(e);
            }
            var out = new DataOutputStream(socket.getOutputStream());
            out.writeInt(status);
            out.write(bytes(text));
        } catch (IOException e) {
            LOG.warn("A command was not answered: {}", e.toString());
        }
    }

    private String perform(Control.Action action, String node, String argument) throws JsonProcessingException {
        switch (action) {
            case HOST_SHOW -> {
                return json.writerWithDefaultPrettyPrinter()
                        .writeValueAsString(lab.node(node).host().show());
            }
            case HOST_REBOOT -> lab.node(node).reboot();
            case HOST_DETACH -> lab.node(node).host().detach(argument);
            case HOST_ATTACH -> lab.node(node).host().attach(argument);
            case HOST_XID -> {
                var words = argument.split(" ", 3);
                lab.node(node).host().xid(words[2], Integer.parseInt(words[0]), Cure.valueOf(words[1]));
            }
            case HOST_SERVICE -> lab.node(node).host().service(argument);
            case AGENT_KILL -> lab.node(node).killAgent();
            case AGENT_STOP -> lab.node(node).stopAgent();
            case AGENT_START -> lab.node(node).startAgent();
            case OPERATOR_KILL -> lab.killOperator();
            case UPGRADE -> lab.upgrade(Path.of(argument));
        }
        LOG.info("Done: {} {} {}", action, node, argument);
        return "";
    }

    private static byte[] bytes(String text) {
        return text.getBytes(StandardCharsets.UTF_8);
    }
}
