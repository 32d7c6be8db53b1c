"""Job records, where they are kept, and the runners that execute them."""
