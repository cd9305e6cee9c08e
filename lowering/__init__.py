"""From tensors to copies, from copies to `nddma`, and from there to other people's code."""
