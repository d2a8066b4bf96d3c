/* Part of shim.c: the symmetric heap. */

static struct block { void *at; size_t bytes, first_bytes; } blocks[4096], freed, hole;
static int block_count;

static void *allocated(void *at, size_t bytes)
{
    if (at && block_count < 4096)
        blocks[block_count++] = (struct block){at, bytes, bytes};
    freed.bytes = 0;
    return at;
}

/* Takes a block off the list, and says whether a newer one is on it. */
static int forget(void *at)
{
    for (int i = 0; i < block_count; i++)
        if (blocks[i].at == at) {
            freed = blocks[i];
            memmove(&blocks[i], &blocks[i + 1], (--block_count - i) * sizeof *blocks);
            return i < block_count;
        }
    return 0;
}

/* The block that this PE handed out SHIFT bytes further on than its peers did. */
enum { SHIFT = 64 };
static char *shifted;

static void *unshifted(void *at)
{
    if (!at || at != shifted)
        return at;
    shifted = NULL;
    return (char *)at - SHIFT;
}

void *shmem_malloc(size_t bytes)
{
    synchronise();
    if (fault == early_malloc_shifts && bytes && bytes < SIZE_MAX - SHIFT) {
        int late = was_overtaken(0, 0, pshmem_n_pes());
        char *at = allocated(pshmem_malloc(bytes + SHIFT), bytes);
        return at && late && !shifted ? (shifted = at + SHIFT) : at;
    }
    struct block offered = hole;
    hole.at = NULL;
    if (offered.at && bytes && bytes <= 2 * offered.bytes)
        return pshmem_barrier_all(), allocated(offered.at, bytes);
    if (offered.at)
        pshmem_free(offered.at);
    return allocated(pshmem_malloc(bytes), bytes);
}

void *shmem_calloc(size_t count, size_t size)
{
    synchronise();
    int trusted = fault == calloc_trusts_freed && freed.bytes && count * size == freed.bytes;
    return allocated(trusted ? pshmem_malloc(freed.bytes) : pshmem_calloc(count, size), count * size);
}

void *shmem_align(size_t to, size_t bytes) { return synchronise(), allocated(pshmem_align(to, bytes), bytes); }

void *shmem_realloc(void *at, size_t bytes)
{
    synchronise();
    at = unshifted(at);
    char *moved = pshmem_realloc(at, bytes);
    if (moved || !bytes)
        forget(at);
    struct block old = freed;
    allocated(moved, bytes);
    if (fault == realloc_keeps_first_size && at && moved && old.at == at) {
        blocks[block_count - 1].first_bytes = old.first_bytes;
        if (bytes > old.bytes && old.bytes > old.first_bytes)
            memset(moved + old.first_bytes, 0, old.bytes - old.first_bytes);
        pshmem_barrier_all();
    }
    return moved;
}

void shmem_free(void *at)
{
    synchronise();
    at = unshifted(at);
    if (forget(at) && fault == hole_too_small && !hole.at)
        hole = freed, pshmem_barrier_all();
    else
        pshmem_free(at);
}
