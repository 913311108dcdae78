package dev.gpunode.agent.host;

import java.io.FilterInputStream;
import java.io.IOException;
import java.io.InputStream;

/** Ends after a number of bytes, so that an endless line cannot fill the heap. */
final class LimitedInput extends FilterInputStream {
    private final int limit;
    private int used;

    LimitedInput(InputStream in, int limit) {
        super(in);
        this.limit = limit;
    }

    boolean isSpent() {
        return used >= limit;
    }

    /** Allows as many bytes again. */
    void renew() {
        used = 0;
    }

    @Override
    public int read() throws IOException {
        int value = isSpent() ? -1 : in.read();
        used += value < 0 ? 0 : 1;
        return value;
    }

    @Override
    public int read(byte[] buffer, int offset, int length) throws IOException {
        int count = isSpent() ? -1 : in.read(buffer, offset, length);
        used += Math.max(count, 0);
        return count;
    }
}
