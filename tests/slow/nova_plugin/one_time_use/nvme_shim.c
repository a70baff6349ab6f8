/*
 * Preloaded into nvme-cli, this stands in for the kernel's NVMe driver. It
 * sends each command to the simulated drive at the socket $NVME_SOCKET.
 *
 * Any device named nvme<N> is opened as /dev/null, so that no real drive can
 * be reached.
 */
#define _GNU_SOURCE
#undef _FORTIFY_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/nvme_ioctl.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#define MAX_DATA 4096
/* No admin command has this opcode, which has only eight bits. */
#define RESCAN 0x100

struct request {
	uint32_t opcode, nsid, cdw10, timeout, length;
	char data[MAX_DATA];
};

struct reply {
	uint32_t status, result;
	char data[MAX_DATA];
};

static int open_file(const char *path, int flags, mode_t mode)
{
	if (strstr(path, "/dev/nvme"))
		path = "/dev/null";
	return syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}

int open(const char *path, int flags, ...)
{
	mode_t mode = 0;
	va_list arguments;

	va_start(arguments, flags);
	if (flags & O_CREAT)
		mode = va_arg(arguments, mode_t);
	va_end(arguments);
	return open_file(path, flags, mode);
}

int __open_2(const char *path, int flags)
{
	return open_file(path, flags, 0);
}

int open64(const char *, int, ...) __attribute__((alias("open")));
int __open64_2(const char *, int) __attribute__((alias("__open_2")));

static void ask(const struct request *request, struct reply *reply)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int drive = socket(AF_UNIX, SOCK_STREAM, 0);

	strncpy(address.sun_path, getenv("NVME_SOCKET"),
		sizeof(address.sun_path) - 1);
	if (connect(drive, (struct sockaddr *)&address, sizeof(address)) ||
	    send(drive, request, sizeof(*request), 0) != sizeof(*request) ||
	    recv(drive, reply, sizeof(*reply), MSG_WAITALL) != sizeof(*reply))
		abort();
	close(drive);
}

/* The two forms of a command differ only in the result, which comes last. */
static int execute(struct nvme_passthru_cmd *command, uint32_t *result)
{
	struct request request = {
		command->opcode, command->nsid, command->cdw10,
		command->timeout_ms, command->data_len,
	};
	struct reply reply;
	void *data = (void *)(uintptr_t)command->addr;

	if (command->data_len > MAX_DATA)
		abort();
	/* The two lowest bits of an opcode give the direction of its data. */
	if (data && command->opcode & 1)
		memcpy(request.data, data, command->data_len);
	ask(&request, &reply);
	if (data && command->opcode & 2)
		memcpy(data, reply.data, command->data_len);
	*result = reply.result;
	return reply.status;
}

int ioctl(int descriptor, unsigned long number, ...)
{
	struct request rescan = { RESCAN };
	struct reply reply;
	va_list arguments;
	uint32_t result;
	void *argument;
	int status;

	va_start(arguments, number);
	argument = va_arg(arguments, void *);
	va_end(arguments);

	switch ((uint32_t)number) {
	case NVME_IOCTL_ADMIN_CMD:
		status = execute(argument, &result);
		((struct nvme_passthru_cmd *)argument)->result = result;
		return status;
	case NVME_IOCTL_ADMIN64_CMD:
		status = execute(argument, &result);
		((struct nvme_passthru_cmd64 *)argument)->result = result;
		return status;
	case NVME_IOCTL_RESCAN:
		ask(&rescan, &reply);
		return 0;
	}
	if (_IOC_TYPE(number) == 'N') {
		errno = ENOTTY;
		return -1;
	}
	return syscall(SYS_ioctl, descriptor, number, argument);
}
