"""Jobs, and the state machine that runs each of them once per tenant and date."""
