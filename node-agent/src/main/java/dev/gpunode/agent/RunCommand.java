package dev.gpunode.agent;

import dev.gpunode.agent.health.HealthReader;
import dev.gpunode.agent.host.ChildWriter;
import dev.gpunode.agent.host.HostFiles;
import dev.gpunode.agent.host.HostReader;
import dev.gpunode.agent.host.PciIdDatabase;
import dev.gpunode.agent.host.Smi;
import dev.gpunode.agent.loop.AgentLoop;
import dev.gpunode.agent.loop.ClusterNodeApi;
import dev.gpunode.runtime.ApiClients;
import dev.gpunode.runtime.HealthServer;
import dev.gpunode.runtime.Program;
import dev.gpunode.runtime.TlsDefaults;
import java.nio.file.Path;
import java.time.Clock;
import java.util.UUID;
import java.util.concurrent.Callable;
import java.util.function.Supplier;
import org.slf4j.LoggerFactory;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
        name = "run",
        description = "Runs the agent for one node. The agent binds and unbinds the PCI devices of this host.")
final class RunCommand implements Callable<Integer> {
    @Option(names = "--node", required = true, paramLabel = "NAME", description = "The name of this host's Node.")
    private String node;

    @Option(
            names = "--host-root",
            paramLabel = "DIR",
            defaultValue = "/",
            description = "Where the host's root is mounted (default: /).")
    private Path hostRoot;

    @Option(
            names = "--health-address",
            paramLabel = "HOST:PORT",
            defaultValue = "127.0.0.1:0",
            description = "Where /healthz and /readyz are served (default: a free port on loopback).")
    private String healthAddress;

    @Override
    public Integer call() throws InterruptedException {
        var files = HostFiles.at(hostRoot);
        var clock = Clock.systemUTC();
        TlsDefaults.install();
        try (var client = ApiClients.createLean("gpunode-agent");
                var api = new ClusterNodeApi(client, node)) {
            Supplier<String> ids = () -> UUID.randomUUID().toString().substring(0, 8);
            var writer = new ChildWriter(files, clock);
            var models = PciIdDatabase.find(System.getenv());
            var smi = Smi.on(files);
            var loop = new AgentLoop(
                    api, files, new HostReader(files), smi, writer, clock, ids, models, HealthReader.on(files, smi));
            try (var health = HealthServer.start(healthAddress, loop::isAlive, loop::isReady)) {
                LoggerFactory.getLogger(RunCommand.class).debug("Health endpoints are on port {}", health.port());
                loop.run();
            }
        }
        return Program.OK;
    }
}
