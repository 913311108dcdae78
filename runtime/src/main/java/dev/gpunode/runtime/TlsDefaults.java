package dev.gpunode.runtime;

import io.fabric8.kubernetes.client.Config;

/** JVM-wide TLS settings that save processor time. A value that is set on the command line takes precedence. */
public final class TlsDefaults {
    /**
     * ChaCha20 comes first, which makes Go servers choose it. The launchers use only the C1 compiler, under which
     * AES-GCM has no hardware support and is several times slower. The others are for servers without ChaCha20.
     */
    private static final String CIPHER_SUITES = String.join(
            ",",
            "TLS_CHACHA20_POLY1305_SHA256",
            "TLS_AES_128_GCM_SHA256",
            "TLS_AES_256_GCM_SHA384",
            "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256",
            "TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256",
            "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256",
            "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256",
            "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384",
            "TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384");

    private TlsDefaults() {}

    /** For a server, which connects only to the API server. Call it before the first client is created. */
    public static void install() {
        preferFastCiphers();
        var properties = System.getProperties();
        // The key store for a client key never leaves memory, so key stretching protects nothing.
        properties.putIfAbsent("keystore.pkcs12.keyPbeIterationCount", "1");
        var config = Config.autoConfigure(null);
        if (config.getCaCertData() != null || config.getCaCertFile() != null) {
            // Trust only the cluster's CA, as kubectl does. fabric8 would also parse all the CAs of the JVM.
            properties.putIfAbsent("javax.net.ssl.trustStore", "NONE");
        }
    }

    /** Leaves the JVM's CAs in place, which the plugin may need to refresh a token at an identity provider. */
    public static void preferFastCiphers() {
        System.getProperties().putIfAbsent("jdk.tls.client.cipherSuites", CIPHER_SUITES);
    }
}
