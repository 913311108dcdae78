package dev.gpunode.cli.cluster;

import dev.gpunode.api.Messages;
import dev.gpunode.core.input.BadInputException;
import dev.gpunode.runtime.ApiClients;
import dev.gpunode.runtime.Program;
import io.fabric8.kubernetes.api.model.NamedContext;
import io.fabric8.kubernetes.client.Config;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;
import picocli.CommandLine.ScopeType;

/** kubectl's options for choosing a cluster and a user. They may stand before or after the command's name. */
public final class ConnectionOptions {
    private static final Pattern TIMEOUT = Pattern.compile("([0-9]{1,5})(ms|s|m|)");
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
            description = "The kubeconfig's context to use.")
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
            description = "A group to impersonate. May be repeated.")
    private @Nullable List<String> groups;

    @Option(
            names = "--request-timeout",
            paramLabel = "TIME",
            scope = ScopeType.INHERIT,
            order = 104,
            description = "How long one request may take (default: 30s; 0 for no limit).")
    private @Nullable String timeout;

    public PluginClient open() {
        var config = config();
        config.setUserAgent("kubectl-gpunode/" + Program.version());
        config.setRequestRetryBackoffLimit(RETRIES);
        config.setRequestTimeout(timeoutMillis());
        if (user != null) {
            config.setImpersonateUsername(user);
        }
        if (groups != null) {
            config.setImpersonateGroups(groups.toArray(String[]::new));
        }
        return new PluginClient(ApiClients.builder(config)
                .withKubernetesSerialization(ApiClients.serialization())
                .build());
    }

    /** Left to itself, the client would answer a mistyped file or context by quietly using another cluster. */
    private Config config() {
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
            // The parser's own message quotes the line, which may hold a key.
            throw new BadInputException(files + " cannot be used as a kubeconfig; check it with: kubectl config view");
        }
        var current = config.getCurrentContext();
        var names = config.getContexts().stream()
                .map(NamedContext::getName)
                .sorted()
                .toList();
        if (context != null && (current == null || !context.equals(current.getName()))) {
            throw new BadInputException("there is no context '" + context + "' in " + files
                    + (names.isEmpty() ? "" : "; it has " + Messages.some(names)));
        }
        if (config.getMasterUrl().startsWith(Config.DEFAULT_MASTER_URL)
                && System.getenv(Config.KUBERNETES_SERVICE_HOST_PROPERTY) == null) {
            throw new BadInputException(
                    "no cluster is chosen in " + files + "; set KUBECONFIG, or pass --kubeconfig or --context");
        }
        return config;
    }

    private int timeoutMillis() {
        var parts = TIMEOUT.matcher(Objects.requireNonNullElse(timeout, "30s"));
        if (!parts.matches()) {
            throw new BadInputException("--request-timeout '" + timeout + "' must be a time such as 500ms, 10s or 2m");
        }
        long unit = switch (parts.group(2)) {
            case "ms" -> 1;
            case "m" -> 60_000;
            default -> 1000;
        };
        return (int) Math.min(Integer.MAX_VALUE, unit * Integer.parseInt(parts.group(1)));
    }
}
