package dev.gpunode.operator.cluster;

import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.util.function.UnaryOperator;

/**
 * Rewrites the large items of a JSON list as its bytes arrive, and holds only one item in memory at a time. It only
 * finds where each item begins and ends, and does not parse it.
 */
final class ListItemRewriter {

    /** An item is inside the list's object and its array. */
    private static final int ITEM_DEPTH = 3;

    private final int maxBytes;
    private final UnaryOperator<byte[]> shrink;
    private final ByteArrayOutputStream item = new ByteArrayOutputStream();
    private int depth;
    private boolean inArray;
    private boolean inItem;
    private boolean inString;
    private boolean escaped;

    /** An item of at most {@code maxBytes} is passed on unchanged. */
    ListItemRewriter(int maxBytes, UnaryOperator<byte[]> shrink) {
        this.maxBytes = maxBytes;
        this.shrink = shrink;
    }

    /** Returns the bytes that can be passed on so far. */
    byte[] accept(ByteBuffer chunk) {
        var bytes = new byte[chunk.remaining()];
        chunk.duplicate().get(bytes);
        var out = new ByteArrayOutputStream();
        int from = 0;
        for (int i = 0; i < bytes.length; i++) {
            boolean wasInItem = inItem;
            step(bytes[i]);
            if (inItem && !wasInItem) {
                out.write(bytes, from, i - from);
                from = i;
            } else if (wasInItem && !inItem) {
                item.write(bytes, from, i + 1 - from);
                out.writeBytes(item.size() > maxBytes ? shrink.apply(item.toByteArray()) : item.toByteArray());
                item.reset();
                from = i + 1;
            }
        }
        (inItem ? item : out).write(bytes, from, bytes.length - from);
        return out.toByteArray();
    }

    private void step(byte next) {
        if (inString) {
            inString = escaped || next != '"';
            escaped = !escaped && next == '\\';
        } else if (next == '"') {
            inString = true;
        } else if (next == '{' || next == '[') {
            depth++;
            inArray = depth == ITEM_DEPTH - 1 ? next == '[' : inArray;
            inItem |= depth == ITEM_DEPTH && inArray;
        } else if (next == '}' || next == ']') {
            depth--;
            inItem &= depth >= ITEM_DEPTH;
        }
    }
}
