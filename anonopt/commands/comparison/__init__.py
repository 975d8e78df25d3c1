"""The command `compare`: which method, with which settings?"""
