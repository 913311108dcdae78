package dev.gpunode.lab.e2e.controlplane;

import dev.gpunode.lab.process.PrivateFiles;
import io.fabric8.kubernetes.client.Config;
import io.fabric8.kubernetes.client.ConfigBuilder;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.Base64;

/** One user's credentials for a control plane. */
public final class Account {
    private final String host;
    private final int port;
    private final String authority;
    private final Authority.Credential credential;

    Account(String host, int port, String authority, Authority.Credential credential) {
        this.host = host;
        this.port = port;
        this.authority = authority;
        this.credential = credential;
    }

    /** The same user, reaching the API server by one of {@link ControlPlane.Options#otherHosts}. */
    public Account through(String otherHost) {
        return new Account(otherHost, port, authority, credential);
    }

    /** Writes a self-contained kubeconfig with mode 600. */
    public Path writeKubeconfig(Path file) {
        return PrivateFiles.write(file, """
                apiVersion: v1
                kind: Config
                current-context: gpunode-lab
                contexts:
                - name: gpunode-lab
                  context:
                    cluster: gpunode-lab
                    user: gpunode-lab
                clusters:
                - name: gpunode-lab
                  cluster:
                    server: %s
                    certificate-authority-data: %s
                users:
                - name: gpunode-lab
                  user:
                    client-certificate-data: %s
                    client-key-data: %s
                """.formatted(
                        server(), base64(authority), base64(credential.certificate()), base64(credential.key())));
    }

    /** Reads nothing from the environment. The client retries no request, so every refusal is seen at once. */
    public Config config() {
        return new ConfigBuilder(Config.empty())
                .withMasterUrl(server())
                .withNamespace("default")
                .withCaCertData(base64(authority))
                .withClientCertData(base64(credential.certificate()))
                .withClientKeyData(base64(credential.key()))
                .withClientKeyAlgo("RSA")
                .withRequestRetryBackoffLimit(0)
                .withRequestTimeout(30_000)
                .withWatchReconnectInterval(100)
                .build();
    }

    private String server() {
        return "https://" + host + ":" + port;
    }

    private static String base64(String text) {
        return Base64.getEncoder().encodeToString(text.getBytes(StandardCharsets.US_ASCII));
    }
}
