"""Live signals: who had which item lately, and the trends and pairs that follow from that."""
