/*
 * The guest's process 1. It runs the shell commands that arrive on a serial port, any number at once, and never waits
 * for one: a command may sleep in the kernel for ever.
 *
 * A frame is four big-endian bytes each of kind, command number and value. RUN and OUTPUT frames go on with as many
 * bytes as their value says.
 *
 * It reboots the guest on SIGRTMIN+5, as systemd does, and on the SIGINT of Ctrl-Alt-Del.
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/reboot.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum kind { READY, RUN, STARTED, OUTPUT, EXITED };
enum { PORT, SIGNALS, FIRST_COMMAND, SLOTS = 512 };

/* A slot is free once its command has exited and every writer of its pipe is gone. */
static struct pollfd watched[SLOTS];
static struct {
	uint32_t number;
	pid_t pid;
} commands[SLOTS];

static void receive(void *buffer, size_t size)
{
	for (ssize_t done = 0, count; done < (ssize_t)size; done += count)
		if ((count = read(watched[PORT].fd, (char *)buffer + done, size - done)) <= 0)
			errx(1, "the host has gone");
}

static void transmit(const void *buffer, size_t size)
{
	for (ssize_t done = 0, count; done < (ssize_t)size; done += count)
		if ((count = write(watched[PORT].fd, (const char *)buffer + done, size - done)) < 0)
			err(1, "write to the host");
}

static void report(enum kind kind, uint32_t number, uint32_t value)
{
	uint32_t frame[] = { htonl(kind), htonl(number), htonl(value) };

	transmit(frame, sizeof(frame));
}

static void become(const char *script, int output)
{
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	setsid();
	dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
	dup2(output, STDOUT_FILENO);
	dup2(output, STDERR_FILENO);
	execl("/bin/sh", "sh", "-c", script, NULL);
	err(127, "/bin/sh");
}

static void start_command(void)
{
	uint32_t frame[3];
	int slot = FIRST_COMMAND, ends[2];
	char *script;

	receive(frame, sizeof(frame));
	script = calloc(ntohl(frame[2]) + 1, 1);
	while (slot < SLOTS && (commands[slot].pid || watched[slot].fd >= 0))
		slot++;
	if (!script || slot == SLOTS || pipe2(ends, O_CLOEXEC))
		errx(1, "too many commands at once");
	receive(script, ntohl(frame[2]));

	commands[slot].number = ntohl(frame[1]);
	commands[slot].pid = fork();
	if (commands[slot].pid < 0)
		err(1, "fork");
	if (!commands[slot].pid)
		become(script, ends[1]);
	free(script);
	close(ends[1]);
	fcntl(ends[0], F_SETFL, O_NONBLOCK);
	watched[slot].fd = ends[0];
	report(STARTED, commands[slot].number, commands[slot].pid);
}

/* One read empties a pipe, which holds 64 KiB. */
static void relay_output(int slot)
{
	static char bytes[65536];
	ssize_t count = watched[slot].fd < 0 ? -1 : read(watched[slot].fd, bytes, sizeof(bytes));

	if (count > 0) {
		report(OUTPUT, commands[slot].number, count);
		transmit(bytes, count);
	} else if (count == 0) {
		close(watched[slot].fd);
		watched[slot].fd = -1;
	}
}

/* Reaps orphans too. A command's last output is sent before its status. */
static void reap(void)
{
	int status;

	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
		for (int slot = FIRST_COMMAND; slot < SLOTS; slot++) {
			if (commands[slot].pid != pid)
				continue;
			relay_output(slot);
			report(EXITED, commands[slot].number,
			       WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
			commands[slot].pid = 0;
		}
	}
}

static void handle_signal(void)
{
	struct signalfd_siginfo signal;

	if (read(watched[SIGNALS].fd, &signal, sizeof(signal)) < 0)
		err(1, "signalfd");
	if (signal.ssi_signo == SIGCHLD) {
		reap();
		return;
	}
	kill(-1, SIGKILL);
	sync();
	reboot(RB_AUTOBOOT);
	err(1, "reboot");
}

int main(int argc, char **argv)
{
	sigset_t handled;

	if (argc != 2)
		errx(2, "usage: command-server PORT");
	for (int slot = 0; slot < SLOTS; slot++)
		watched[slot] = (struct pollfd){ .fd = -1, .events = POLLIN };
	sigemptyset(&handled);
	sigaddset(&handled, SIGCHLD);
	sigaddset(&handled, SIGINT);
	sigaddset(&handled, SIGRTMIN + 5);
	sigprocmask(SIG_BLOCK, &handled, NULL);
	watched[SIGNALS].fd = signalfd(-1, &handled, SFD_CLOEXEC);
	watched[PORT].fd = open(argv[1], O_RDWR | O_CLOEXEC);
	if (watched[PORT].fd < 0 || watched[SIGNALS].fd < 0)
		err(1, "%s", argv[1]);

	report(READY, 0, 0);
	while (poll(watched, SLOTS, -1) > 0) {
		for (int slot = FIRST_COMMAND; slot < SLOTS; slot++)
			if (watched[slot].revents)
				relay_output(slot);
		if (watched[SIGNALS].revents)
			handle_signal();
		if (watched[PORT].revents)
			start_command();
	}
	err(1, "poll");
}
