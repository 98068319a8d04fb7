"""GraphAdapter (Huang et al., 2024): a GNN beside a frozen decoder, pre-trained to help it predict the next token."""
