"""The backend for Huawei's ACLSHMEM."""
