"""Online evaluation: impressions and clicks, arms, opt-outs, and what remotes are told."""
