import secrets

import toy

from shmemtest.backend_api import PythonBackend


class Toy(PythonBackend):
    def start(self):
        self.job_name = self.share(secrets.token_hex(8).encode()).decode()

    def allocate(self, nbytes):
        self.job = toy.Job(self.job_name, self.pe, self.pes, nbytes)
        return self.job.heap

    def put(self, dest, source, pe):
        self.job.put(dest, source, pe)

    def get(self, dest, source, pe):
        self.job.get(dest, source, pe)

    def quiet(self):
        pass  # a put is complete when it returns

    def barrier_all(self):
        self.job.barrier()

    fence = quiet
    sync_all = barrier_all
