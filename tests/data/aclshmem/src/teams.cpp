/* The stand-in's teams. As in the real library, a split or a destroy waits for no other PE. */
#include <algorithm>

#include "job.hpp"

namespace {

constexpr int MAX_TEAMS = 64;
Team teams[MAX_TEAMS]; /* by handle; the world's is not used */

bool is_valid(aclshmem_team_t handle)
{
    if (handle == ACLSHMEM_TEAM_WORLD)
        return true;
    return handle > 0 && handle < MAX_TEAMS && teams[handle].size > 0;
}

} // namespace

int Team::rank_of(int pe) const
{
    for (int rank = 0; rank < size; rank++)
        if (member(rank) == pe)
            return rank;
    return -1;
}

Team team_of(aclshmem_team_t handle)
{
    if (!is_valid(handle))
        device::misuse("there is no such team");
    return handle == ACLSHMEM_TEAM_WORLD ? Team{0, 1, job.pes} : teams[handle];
}

int aclshmem_team_my_pe(aclshmem_team_t team)
{
    return is_valid(team) ? team_of(team).rank_of(job.pe) : -1;
}

int aclshmem_team_n_pes(aclshmem_team_t team) { return is_valid(team) ? team_of(team).size : -1; }

int aclshmem_team_translate_pe(aclshmem_team_t from, int rank, aclshmem_team_t to)
{
    if (!is_valid(to) || rank < 0 || rank >= aclshmem_team_n_pes(from))
        return -1;
    return team_of(to).rank_of(team_of(from).member(rank));
}

int aclshmem_team_split_strided(aclshmem_team_t parent, int start, int stride, int size,
                                aclshmem_team_t *handle)
{
    *handle = ACLSHMEM_TEAM_INVALID;
    int64_t last = start + (int64_t)stride * (size - 1);
    if (start < 0 || stride < 1 || size < 1 || last >= aclshmem_team_n_pes(parent))
        return ACLSHMEM_INVALID_PARAM;
    Team whole = team_of(parent);
    Team team = {whole.member(start), size == 1 ? 1 : whole.stride * stride, size};
    if (team.rank_of(job.pe) < 0)
        return ACLSHMEM_SUCCESS;
    for (aclshmem_team_t unused = 1; unused < MAX_TEAMS; unused++) {
        if (!is_valid(unused)) {
            teams[unused] = team;
            *handle = unused;
            return ACLSHMEM_SUCCESS;
        }
    }
    return ACLSHMEM_INNER_ERROR;
}

int aclshmem_team_split_2d(aclshmem_team_t parent, int width, aclshmem_team_t *row,
                           aclshmem_team_t *column)
{
    if (width < 1)
        return ACLSHMEM_INVALID_PARAM;
    *row = *column = ACLSHMEM_TEAM_INVALID;
    if (!is_valid(parent))
        return ACLSHMEM_INVALID_PARAM;
    int size = aclshmem_team_n_pes(parent), rank = aclshmem_team_my_pe(parent);
    width = std::min(width, size);
    int x = rank % width, row_start = rank - x;
    int row_size = std::min(width, size - row_start), column_size = (size - x + width - 1) / width;
    if (int error = aclshmem_team_split_strided(parent, row_start, 1, row_size, row))
        return error;
    return aclshmem_team_split_strided(parent, x, width, column_size, column);
}

void aclshmem_team_destroy(aclshmem_team_t team)
{
    if (is_valid(team))
        teams[team].size = 0;
}
