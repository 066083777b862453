"""What cells say: each analysis turns forecasts and a protocol into findings."""
