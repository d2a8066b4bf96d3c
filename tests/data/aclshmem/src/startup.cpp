/* The stand-in's start-up. PE 0 listens on a loopback port, and tells each peer where to find a
 * file that has no name, so that nothing outlasts the processes. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "job.hpp"

Job job;

namespace {

constexpr int32_t ID_VERSION = (1 << 16) + sizeof(aclshmemx_uniqueid_t);

struct Store {
    int port, listener; /* the listener is PE 0's */
};

struct Welcome {
    char path[64];
    size_t heap_bytes;
};

/* Zero, unless it is an address on loopback that the real library would take. */
int port_of(const char *address)
{
    int port = 0;
    sscanf(address, "127.0.0.1:%d", &port);
    return port > 1024 && port < 65536 ? port : 0;
}

sockaddr_in loopback(int port) { return {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}}; }

/* Port 0 asks for any. */
Store open_store(int port)
{
    int listener = socket(AF_INET, SOCK_STREAM, 0), on = 1;
    sockaddr_in address = loopback(port);
    socklen_t length = sizeof address;
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (bind(listener, (sockaddr *)&address, length) || listen(listener, MAX_PES))
        device::misuse("PE 0 cannot listen at its address");
    getsockname(listener, (sockaddr *)&address, &length);
    return {ntohs(address.sin_port), listener};
}

/* Both give the file that the PEs share. */
int welcome_peers(int listener, size_t file_bytes)
{
    int file = memfd_create("aclshmem-stand-in", 0);
    if (file < 0 || ftruncate(file, file_bytes))
        return -1;
    Welcome welcome = {"", job.heap_bytes};
    snprintf(welcome.path, sizeof welcome.path, "/proc/%d/fd/%d", getpid(), file);
    for (int peer = 1; peer < job.pes; peer++) {
        int link = accept(listener, nullptr, nullptr);
        if (write(link, &welcome, sizeof welcome) != sizeof welcome)
            return -1;
        close(link);
    }
    close(listener);
    return file;
}

int join(int port, uint32_t seconds)
{
    sockaddr_in address = loopback(port);
    for (uint32_t attempt = 0; attempt < seconds * 200; attempt++) {
        Welcome welcome;
        int link = socket(AF_INET, SOCK_STREAM, 0);
        bool welcomed = connect(link, (sockaddr *)&address, sizeof address) == 0 &&
                        recv(link, &welcome, sizeof welcome, MSG_WAITALL) == sizeof welcome;
        close(link);
        if (welcomed)
            return welcome.heap_bytes == job.heap_bytes ? open(welcome.path, O_RDWR) : -1;
        usleep(5000);
    }
    return -1;
}

bool is_valid(const aclshmemx_init_attr_t &given)
{
    const aclshmem_init_optional_attr_t &options = given.option_attr;
    return given.my_pe >= 0 && given.my_pe < given.n_pes && given.n_pes <= MAX_PES &&
           given.local_mem_size > 0 && given.local_mem_size <= ACLSHMEM_MAX_LOCAL_SIZE &&
           options.shm_init_timeout && options.control_operation_timeout &&
           options.data_op_engine_type > 0;
}

/* Its port is zero if the attributes do not say where to meet. */
Store find_store(aclshmemx_bootstrap_t bootstrap, const aclshmemx_init_attr_t &given)
{
    Store store = {};
    if (bootstrap == ACLSHMEMX_INIT_WITH_UNIQUEID) {
        auto id = (const aclshmemx_uniqueid_t *)given.comm_args;
        if (id && id->version == ID_VERSION && !planted("refuses_unique_ids"))
            memcpy(&store, id->internal, sizeof store);
    } else if (bootstrap == ACLSHMEMX_INIT_WITH_DEFAULT && !strncmp(given.ip_port, "tcp://", 6)) {
        store.port = port_of(given.ip_port + 6);
        if (store.port && given.my_pe == 0)
            store = open_store(store.port);
    }
    return store;
}

} // namespace

bool planted(const char *fault)
{
    static const char *chosen = getenv("STAND_IN_FAULT");
    return chosen && !strcmp(chosen, fault);
}

void poll_until(const std::function<bool()> &done)
{
    for (int looks = 0; !done(); looks++) {
        if (looks < 4)
            sched_yield();
        else
            usleep(100);
    }
}

void meet(std::atomic<int> *arrivals, Team team)
{
    int round = ++arrivals[job.pe];
    for (int rank = 0; rank < team.size; rank++)
        poll_until([&] { return arrivals[team.member(rank)] >= round; });
}

void meet_hosts() { meet(job.shared->host_arrivals, team_of(ACLSHMEM_TEAM_WORLD)); }

int32_t aclshmemx_set_conf_store_tls(bool enable, const char *, const uint32_t)
{
    return enable ? ACLSHMEM_INVALID_PARAM : ACLSHMEM_SUCCESS;
}

int aclshmemx_get_uniqueid(aclshmemx_uniqueid_t *id)
{
    const char *address = getenv("SHMEM_UID_SESSION_ID");
    if (address && !port_of(address))
        return ACLSHMEM_INVALID_PARAM;
    Store store = open_store(address ? port_of(address) : 0);
    *id = {ID_VERSION, 0, 0, {}};
    memcpy(id->internal, &store, sizeof store);
    return ACLSHMEM_SUCCESS;
}

int aclshmemx_set_attr_uniqueid_args(int pe, int pes, int64_t heap, aclshmemx_uniqueid_t *id,
                                     aclshmemx_init_attr_t *attributes)
{
    attributes->my_pe = pe;
    attributes->n_pes = pes;
    attributes->local_mem_size = heap;
    attributes->comm_args = id; /* as in the real library, the id is not copied */
    return ACLSHMEM_SUCCESS;
}

int aclshmemx_init_attr(aclshmemx_bootstrap_t bootstrap, aclshmemx_init_attr_t *attributes)
{
    if (!is_valid(*attributes))
        return ACLSHMEM_INVALID_VALUE;
    Store store = find_store(bootstrap, *attributes);
    if (!store.port)
        return ACLSHMEM_INVALID_PARAM;
    if (job.shared || aclrtCreateStream(&job.own_stream))
        return ACLSHMEM_INNER_ERROR;
    job.pe = attributes->my_pe;
    job.pes = attributes->n_pes;
    job.engine = attributes->option_attr.data_op_engine_type;
    job.engine_queue = device::new_engine();
    job.heap_bytes = (attributes->local_mem_size + 4095) / 4096 * 4096;

    size_t file_bytes = sizeof(Shared) + job.pes * job.heap_bytes;
    int file = job.pe == 0 ? welcome_peers(store.listener, file_bytes)
                           : join(store.port, attributes->option_attr.shm_init_timeout);
    void *memory = mmap(nullptr, file_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (memory == MAP_FAILED)
        return ACLSHMEM_INNER_ERROR;
    job.shared = (Shared *)memory;
    job.heap = device::map((char *)(job.shared + 1) + job.pe * job.heap_bytes, job.heap_bytes);
    meet_hosts();
    close(file);
    return ACLSHMEM_SUCCESS;
}

int aclshmem_finalize(void)
{
    meet_hosts();
    return aclrtDestroyStream(job.own_stream) ? ACLSHMEM_INNER_ERROR : ACLSHMEM_SUCCESS;
}

int aclshmem_my_pe(void) { return job.pe; }

int aclshmem_n_pes(void) { return job.pes; }
