"""Testers of starting and ending the library, and of what it says about itself and the job."""
