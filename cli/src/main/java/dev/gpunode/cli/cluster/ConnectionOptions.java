package dev.gpunode.cli.cluster;

import dev.gpunode.api.Messages;
import dev.gpunode.api.policy.Timespan;
import dev.gpunode.core.input.BadInputException;
import dev.gpunode.runtime.ApiClients;
import dev.gpunode.runtime.Program;
import dev.gpunode.runtime.TlsDefaults;
import io.fabric8.kubernetes.api.model.NamedContext;
import io.fabric8.kubernetes.client.Config;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;
import picocli.CommandLine.ScopeType;

/** kubectl's options for choosing a cluster and a user. They can be given before or after the name of the command. */
public final class ConnectionOptions {
    private static final int RETRIES = 1;

    @Option(
            names = "--kubeconfig",
            paramLabel = "FILE",
            scope = ScopeType.INHERIT,
            order = 100,
            description = "The kubeconfig to use, instead of $$KUBECONFIG or ~/.kube/config.")
    private @Nullable Path kubeconfig;

    @Option(
            names = "--context",
            paramLabel = "NAME",
            scope = ScopeType.INHERIT,
            order = 101,
            description = "The kubeconfig context to use.")
    private @Nullable String context;

    @Option(
            names = "--as",
            paramLabel = "USER",
            scope = ScopeType.INHERIT,
            order = 102,
            description = "A user to impersonate.")
    private @Nullable String user;

    @Option(
            names = "--as-group",
            paramLabel = "GROUP",
            scope = ScopeType.INHERIT,
            order = 103,
            description = "A group to impersonate. You can repeat this option.")
    private @Nullable List<String> groups;

    @Option(
            names = "--request-timeout",
            paramLabel = "TIME",
            scope = ScopeType.INHERIT,
            order = 104,
            description = "The time limit for one request, or 0 for none (default: 30s).")
    private @Nullable String timeout;

    /** Creates a client. This sends no request. */
    public PluginClient connect() {
        TlsDefaults.preferFastCiphers();
        var config = loadConfig();
        config.setUserAgent("kubectl-gpunode/" + Program.version());
        config.setRequestRetryBackoffLimit(RETRIES);
        config.setRequestTimeout(timeoutMillis(Objects.requireNonNullElse(timeout, "30s")));
        if (user != null) {
            config.setImpersonateUsername(user);
        }
        if (groups != null) {
            config.setImpersonateGroups(groups.toArray(String[]::new));
        }
        var builder = ApiClients.builder(config).withKubernetesSerialization(ApiClients.serializationWithLeanNodes());
        return new PluginClient(builder.build());
    }

    /** Rejects a mistyped file or context, for which fabric8 would silently use another cluster. */
    private Config loadConfig() {
        if (kubeconfig != null) {
            if (!Files.isRegularFile(kubeconfig) || !Files.isReadable(kubeconfig)) {
                throw new BadInputException("--kubeconfig " + kubeconfig + " is not a file that can be read");
            }
            System.setProperty(Config.KUBERNETES_KUBECONFIG_FILE, kubeconfig.toString());
        }
        var files = String.join(", ", Config.getKubeconfigFilenames());
        Config config;
        try {
            config = Config.autoConfigure(context);
        } catch (RuntimeException e) {
            // The parser's message is left out, because it quotes the line, which may contain a key.
            throw new BadInputException(files + " is not a valid kubeconfig; check it with: kubectl config view");
        }
        var current = config.getCurrentContext();
        if (context != null && (current == null || !context.equals(current.getName()))) {
            var names = config.getContexts().stream().map(NamedContext::getName).sorted();
            var hint = config.getContexts().isEmpty() ? "" : "; it has " + Messages.some(names.toList());
            throw new BadInputException("there is no context '" + context + "' in " + files + hint);
        }
        if (config.getMasterUrl().startsWith(Config.DEFAULT_MASTER_URL)
                && System.getenv(Config.KUBERNETES_SERVICE_HOST_PROPERTY) == null) {
            throw new BadInputException(files + " selects no cluster; set KUBECONFIG, --kubeconfig or --context");
        }
        return config;
    }

    /** As in kubectl, a number with no unit means seconds. */
    static int timeoutMillis(String text) {
        var duration = Timespan.durationOf(text.matches("[0-9]+") ? text + "s" : text);
        if (duration.isEmpty()) {
            throw new BadInputException("--request-timeout '" + text + "' must be a time such as 500ms, 10s or 2m");
        }
        return (int) Math.min(Integer.MAX_VALUE, duration.get().toMillis());
    }
}
