"""Ascend's ACLSHMEM."""
