"""The playground: a page in the browser that builds and trains networks on the real engine.

Read in this order: ``problem``, ``design``, ``run``, ``session``, then ``server``.
"""
