"""Ethernet as a transport: a sliding window protocol over UDP, on LiteEth's MAC and IP stack."""
