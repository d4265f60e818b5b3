"""The engines of formulas: any normal effects, nested or crossed, under any likelihood."""
