import java.io.FileInputStream;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse.BodyHandlers;
import java.nio.file.Path;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;
import java.util.Arrays;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManagerFactory;

/**
 * Usage: java Client HTTP_1_1|HTTP_2 NAME...
 * POSTs each file NAME, prints the status, and writes the response to NAME.response.
 */
public class Client {
    public static void main(String[] args) throws Exception {
        var client = HttpClient.newBuilder()
                .version(HttpClient.Version.valueOf(args[0]))
                .sslContext(trusting(System.getenv("CA")))
                .build();
        for (var name : Arrays.copyOfRange(args, 1, args.length)) {
            var body = BodyPublishers.ofFile(Path.of(name));
            if (name.equals("streamed")) {
                body = BodyPublishers.fromPublisher(body); // hides the length
            }
            var request = HttpRequest.newBuilder(URI.create(System.getenv("BASE") + "/" + name + System.getenv("QUERY")))
                    .header("X-Note", System.getenv("NOTE"))
                    .POST(body)
                    .build();
            System.out.println(client.send(request, BodyHandlers.ofFile(Path.of(name + ".response"))).statusCode());
        }
    }

    static SSLContext trusting(String file) throws Exception {
        var roots = KeyStore.getInstance(KeyStore.getDefaultType());
        roots.load(null, null);
        try (var pem = new FileInputStream(file)) {
            roots.setCertificateEntry("gw", CertificateFactory.getInstance("X.509").generateCertificate(pem));
        }
        var trust = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
        trust.init(roots);
        var context = SSLContext.getInstance("TLS");
        context.init(null, trust.getTrustManagers(), null);
        return context;
    }
}
