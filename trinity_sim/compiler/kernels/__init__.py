"""The few forms that every operator is lowered to. `base.Kernel` says what each must offer."""
