"""Random problems with a known law: how often is the default confidently wrong?"""
