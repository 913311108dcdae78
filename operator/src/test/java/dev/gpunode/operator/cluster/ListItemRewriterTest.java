package dev.gpunode.operator.cluster;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import org.junit.jupiter.api.Test;

class ListItemRewriterTest {

    private static final String LIST =
            "{\"metadata\":{\"a\":{\"continue\":\"a long object that is no item [{\"}},\"items\":[%s,{\"b\":\"é\"},%s]}";
    private static final String LARGE = "{\"text\":\"}]\\\" and \\\\\",\"list\":[{\"deep\":[{}]}]}";

    @Test
    void replacesOnlyLargeItemsWhereverTheChunksEnd() {
        var bytes = LIST.formatted(LARGE, LARGE).getBytes(StandardCharsets.UTF_8);
        for (int size = 1; size <= bytes.length; size++) {
            var items = new ListItemRewriter(16, item -> {
                assertThat(item).asString(StandardCharsets.UTF_8).isEqualTo(LARGE);
                return new byte[] {'{', '}'};
            });
            var out = new ByteArrayOutputStream();
            for (int at = 0; at < bytes.length; at += size) {
                out.writeBytes(items.accept(ByteBuffer.wrap(bytes, at, Math.min(size, bytes.length - at))));
            }
            assertThat(out.toString(StandardCharsets.UTF_8)).isEqualTo(LIST.formatted("{}", "{}"));
        }
    }
}
