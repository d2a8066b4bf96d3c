/* A preload under which PE 1 meets one mishap, once: MISHAP names it, and MISHAP_DURING its phase. */
#include <fcntl.h>
#include <string.h>

static int is(const char *variable, const char *value)
{
    return getenv(variable) && !strcmp(getenv(variable), value);
}

static int launcher(void) /* Open MPI 4 names this folder pid.N */
{
    return atoi(strrchr(getenv("OMPI_MCA_orte_jobfam_session_dir"), '.') + 1);
}

static void during(const char *phase)
{
    static char flood[1 << 20];
    if (!is("MISHAP_DURING", phase) || !is("OMPI_COMM_WORLD_RANK", "1") ||
        open(getenv("MISHAP_MET"), O_CREAT | O_EXCL, 0600) < 0)
        return;
    if (is("MISHAP", "crash"))
        raise(SIGSEGV);
    if (is("MISHAP", "early exit"))
        _exit(0);
    if (is("MISHAP", "lost worker"))
        kill(getppid(), SIGKILL);
    if (is("MISHAP", "failed launcher"))
        kill(launcher(), SIGKILL), exit(1); /* as a PE does that has lost its launcher */
    memset(flood, '!', sizeof flood);
    for (int i = 0; is("MISHAP", "flood") && i < 16; i++)
        write(1, flood, sizeof flood);
    for (;;)
        pause();
}

void shmem_init(void) { during("start"), REAL(shmem_init)(); }
void shmem_finalize(void) { during("stop"), REAL(shmem_finalize)(); }

void shmem_putmem(void *dest, const void *source, size_t bytes, int pe)
{
    during("case"), REAL(shmem_putmem)(dest, source, bytes, pe);
}

/* Between cases the runner is known by the orders that it reads. */
ssize_t read(int descriptor, void *buffer, size_t bytes)
{
    ssize_t got = REAL(read)(descriptor, buffer, bytes);
    const char *link = getenv("SHMEMTEST_LINK");
    if (got == 1 && link && descriptor == atoi(link))
        during(*(char *)buffer == 'L' ? "load" : *(char *)buffer == 'S' ? "check" : "");
    return got;
}
