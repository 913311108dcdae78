package dev.gpunode.lab.e2e.controlplane;

import java.io.IOException;
import java.math.BigInteger;
import java.nio.charset.StandardCharsets;
import java.security.GeneralSecurityException;
import java.security.KeyPair;
import java.security.KeyPairGenerator;
import java.security.PublicKey;
import java.security.SecureRandom;
import java.time.Duration;
import java.time.Instant;
import java.util.Base64;
import java.util.Date;
import java.util.List;
import org.bouncycastle.asn1.DERUTF8String;
import org.bouncycastle.asn1.x500.X500Name;
import org.bouncycastle.asn1.x500.X500NameBuilder;
import org.bouncycastle.asn1.x500.style.BCStyle;
import org.bouncycastle.asn1.x509.BasicConstraints;
import org.bouncycastle.asn1.x509.ExtendedKeyUsage;
import org.bouncycastle.asn1.x509.Extension;
import org.bouncycastle.asn1.x509.GeneralName;
import org.bouncycastle.asn1.x509.GeneralNames;
import org.bouncycastle.asn1.x509.KeyPurposeId;
import org.bouncycastle.asn1.x509.KeyUsage;
import org.bouncycastle.cert.X509v3CertificateBuilder;
import org.bouncycastle.cert.jcajce.JcaX509v3CertificateBuilder;
import org.bouncycastle.operator.OperatorCreationException;
import org.bouncycastle.operator.jcajce.JcaContentSignerBuilder;
import org.bouncycastle.util.IPAddress;
import org.jspecify.annotations.Nullable;

/** A throwaway certificate authority, whose key never leaves memory. All results are PEM. */
final class Authority {
    record Credential(String certificate, String key) {}

    record SigningKeys(String publicKey, String privateKey) {}

    private static final Duration VALIDITY = Duration.ofDays(365);

    private final SecureRandom random = new SecureRandom();
    private final KeyPair keys = generate("EC", 256);
    private final X500Name name = subject("gpunode-lab", List.of());
    private final String certificate;
    private @Nullable KeyPair clientKeys;

    Authority() {
        certificate = issue(
                name,
                keys.getPublic(),
                draft -> draft.addExtension(Extension.basicConstraints, true, new BasicConstraints(true))
                        .addExtension(Extension.keyUsage, true, new KeyUsage(KeyUsage.keyCertSign)));
    }

    String certificate() {
        return certificate;
    }

    Credential server(List<String> hosts) {
        var names = hosts.stream()
                .map(host ->
                        new GeneralName(IPAddress.isValid(host) ? GeneralName.iPAddress : GeneralName.dNSName, host))
                .toArray(GeneralName[]::new);
        var pair = generate("EC", 256);
        var issued = issue(
                subject("kube-apiserver", List.of()),
                pair.getPublic(),
                draft -> draft.addExtension(
                                Extension.extendedKeyUsage, false, new ExtendedKeyUsage(KeyPurposeId.id_kp_serverAuth))
                        .addExtension(Extension.subjectAlternativeName, false, new GeneralNames(names)));
        return new Credential(issued, privateKey(pair));
    }

    /** Clients share one key. Without an extra library fabric8 reads only RSA keys, which are slow to generate. */
    synchronized Credential client(String user, List<String> groups) {
        if (clientKeys == null) {
            clientKeys = generate("RSA", 2048);
        }
        var issued = issue(
                subject(user, groups),
                clientKeys.getPublic(),
                draft -> draft.addExtension(
                        Extension.extendedKeyUsage, false, new ExtendedKeyUsage(KeyPurposeId.id_kp_clientAuth)));
        return new Credential(issued, privateKey(clientKeys));
    }

    static SigningKeys signingKeys() {
        var pair = generate("EC", 256);
        return new SigningKeys(pem("PUBLIC KEY", pair.getPublic().getEncoded()), privateKey(pair));
    }

    private interface Extensions {
        void addTo(X509v3CertificateBuilder draft) throws IOException;
    }

    private String issue(X500Name subject, PublicKey key, Extensions extensions) {
        // Backdated, for a guest whose clock is behind.
        var from = Instant.now().minus(Duration.ofDays(1));
        var draft = new JcaX509v3CertificateBuilder(
                name, new BigInteger(63, random), Date.from(from), Date.from(from.plus(VALIDITY)), subject, key);
        try {
            extensions.addTo(draft);
            var signer = new JcaContentSignerBuilder("SHA256withECDSA").build(keys.getPrivate());
            return pem("CERTIFICATE", draft.build(signer).getEncoded());
        } catch (IOException | OperatorCreationException e) {
            throw new IllegalStateException("Cannot issue a certificate for " + subject, e);
        }
    }

    /** The typed value skips Bouncy Castle's limit on a common name's length, which Kubernetes does not have. */
    private static X500Name subject(String user, List<String> groups) {
        var builder = new X500NameBuilder(BCStyle.INSTANCE);
        groups.forEach(group -> builder.addRDN(BCStyle.O, group));
        return builder.addRDN(BCStyle.CN, new DERUTF8String(user)).build();
    }

    private static KeyPair generate(String algorithm, int bits) {
        try {
            var generator = KeyPairGenerator.getInstance(algorithm);
            generator.initialize(bits);
            return generator.generateKeyPair();
        } catch (GeneralSecurityException e) {
            throw new IllegalStateException("This JDK cannot make " + algorithm + " keys", e);
        }
    }

    private static String privateKey(KeyPair pair) {
        return pem("PRIVATE KEY", pair.getPrivate().getEncoded());
    }

    private static String pem(String type, byte[] der) {
        var body = Base64.getMimeEncoder(64, "\n".getBytes(StandardCharsets.US_ASCII))
                .encodeToString(der);
        return "-----BEGIN " + type + "-----\n" + body + "\n-----END " + type + "-----\n";
    }
}
