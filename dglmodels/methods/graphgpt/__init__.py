"""GraphGPT (Tang et al., 2024), as in LLMNodeBed: node vectors become input tokens of a frozen decoder."""
