package dev.gpunode.lab.sweep;

/** Runs an action at the earliest requested time, and never recursively. It behaves like one key of a work queue. */
final class Alarm {
    private final Timeline time;
    private final Runnable action;
    private long due = Timeline.NEVER;
    private boolean running;
    private boolean missed;

    Alarm(Timeline time, Runnable action) {
        this.time = time;
        this.action = action;
    }

    void in(long delay) {
        long at = time.now() + delay;
        if (at < due) {
            due = at;
            time.after(delay, () -> ring(at));
        }
    }

    private void ring(long at) {
        if (at != due) {
            return;
        }
        due = Timeline.NEVER;
        if (running) {
            missed = true;
            return;
        }
        running = true;
        action.run();
        running = false;
        if (missed) {
            missed = false;
            in(0);
        }
    }
}
